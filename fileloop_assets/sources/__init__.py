"""Where files arrive: list, fetch, move."""
