"""What the scores of result.json are called in print."""

HEADLINES = {
    "h_score": ("H-score", "Harmonic mean of known and unknown accuracy"),
    "known_accuracy": ("Known accuracy", "Accepted with the right class; mean over classes"),
    "unknown_accuracy": ("Unknown accuracy", "Items of no source class that were rejected"),
    "balance_h_score": ("Balance H-score", "The H-score, weighted by the numbers of items"),
    "auroc": ("AUROC", "How well the unknown score ranks, at any threshold"),
}
"""The title and meaning of the scores that every summary shows."""
