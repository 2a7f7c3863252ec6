"""NLP-UNED's system of eRisk 2024: `dan`, then `exemplars`, then `neighbours`."""
