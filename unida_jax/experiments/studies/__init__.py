"""The papers' analyses. This file imports nothing, so that `--help` can list them at once."""

SUMMARIES = {
    "toy": "what training does to the target, in two dimensions",
    "ratio": "H-score against the ratio of source-private to common classes",
    "noise_tolerance": "how much noise alignment bears, and how much each weight has",
    "ssl_classes": "self-supervision on the common classes against on all",
    "ssl_noise": "the weights' noise rate with and without self-supervision",
    "alpha": "sensitivity to the self-supervised loss's weight",
    "spectrum": "the singular values of the target's features",
    "noisy_pairs": "the loss share of corrupted pairs, under InfoNCE and SCL",
    "label_noise": "H-score against the share of wrong source labels",
    "tsne": "a map of the features, with the errors marked",
    "unknown_classes": "H-score and Balance H-score against the number of unknown classes",
    "ablation": "NSCL without each of its parts",
}
