"""What a user declares: small frozen objects that check themselves when they are made."""
