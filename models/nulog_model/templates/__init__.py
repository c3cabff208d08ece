"""Templates: how one is read off lines, named, stored and matched."""
