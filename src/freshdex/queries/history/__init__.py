"""Why code is as it is: the commits that changed a definition, and those that answer some words."""
