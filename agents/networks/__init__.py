"""The networks that bonuses, reward models and explorers share."""
