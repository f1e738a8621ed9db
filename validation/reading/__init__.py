"""One history written in every layout, and what reading each costs as the rows grow."""
