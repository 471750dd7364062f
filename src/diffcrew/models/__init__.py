"""The Anthropic client, prices, the budget and rate limits."""
