"""One engine over a catalog of repositories, and the library that runs it in process."""
