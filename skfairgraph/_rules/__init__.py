"""From scores to decisions within a bound."""
