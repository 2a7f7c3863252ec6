"""The parts of NLP-UNED's system that its stages, `exemplars` and `neighbours`, are made of."""
