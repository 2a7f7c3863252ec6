"""What any part may need, and knows nothing of eRisk."""
