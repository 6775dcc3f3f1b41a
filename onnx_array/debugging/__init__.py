"""Where the time went, and where a wrong value came from."""
