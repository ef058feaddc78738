"""References: how a row finds its member, now or when that arrives late."""
