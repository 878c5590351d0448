"""Using trained vectors, without Beam."""
