"""A service with `store.url`: one node of a team's index. It knows registered git URLs, and no folder of its own."""
