"""Beam transforms over the layers below."""
