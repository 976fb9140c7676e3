"""Open recordings and archives."""
