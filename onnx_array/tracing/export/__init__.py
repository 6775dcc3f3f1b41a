"""`export`: named sizes in, a verified model out."""
