"""What a solution says of skills at any times, whichever engine found it."""
