"""Which files exist, what they hold, and when they change."""
