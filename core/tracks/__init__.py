"""From a collar export to clean fixes, bursts and steps."""
