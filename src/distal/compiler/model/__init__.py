"""The mathematics: from a network to a schedule of phases, each made of symbolic statements."""
