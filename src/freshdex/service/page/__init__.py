"""The web page: its files in static/, and the private routes that they call."""
