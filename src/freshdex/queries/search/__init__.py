"""The ranked queries: candidates, their signals, and the order that those give."""
