"""The steps of a training run as plain functions over a model store. The transforms only wire them up."""
