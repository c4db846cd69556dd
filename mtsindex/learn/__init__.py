"""What is learned from data: how well a measure does, bands, feedback and cuts.

- Scores: `evaluation`, `comparison` and `calibration` leave `labelled` items out, by the searches
  of `holdout` or, for small classes, by a `sweep` over pairs.
- Bands: `radius` is exact. `bands` and `retrieval` run `climbing` on a `training` set.
- Ratings: `feedback` learns a band by `retrieval`, and its pages by `exploring` or `averaging`.
- Cuts: `segmentation` finds the `changes` in a recording.
"""
