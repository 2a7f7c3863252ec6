"""A team's code, subprocess, LLM server or Hugging Face model as a stage."""
