"""What a command line means and what a query prints. The `freshdex` command and the service both run these."""
