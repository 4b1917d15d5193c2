"""Values, errors, settings and text as terms: what every other package shares."""
