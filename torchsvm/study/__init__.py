"""What a study asks of fitted models: how good they are, and what they have learned."""
