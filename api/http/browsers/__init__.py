"""What only a browser needs: cookies, sessions, and a guard against forged forms."""
