"""What is learned from labels and ratings. Read evaluation/ (how well a measure does), then bands/
(where DTW may warp), embedding/ (a measure fitted to the data) and feedback/ (searches that improve
as their hits are rated).
"""
