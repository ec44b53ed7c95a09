"""What every HTTP server here needs: listening, tokens, host names and limits on bodies and rates."""
