"""A recording's life in the store: its intake, its checks, its moves and its expiry."""
