"""From a plan's phases and statements to IR."""
