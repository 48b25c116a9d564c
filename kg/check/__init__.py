"""What a change would break, told without storing it."""
