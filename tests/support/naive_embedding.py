"""An embedding from the arrays of its model, in float64 NumPy, one test at a time."""

import numpy as np
from scipy.signal import lfilter

FERNS = (0, 1, 2), (0, 3, 4), (1, 3, 5), (2, 4, 5)


def response(values, mix, setting, dilation):
    """One lane of one test, in widths of its ramp above its threshold."""
    taps, (past, differenced, repeated, _, threshold, slope) = setting[:9], setting[9:]
    signal = values @ mix
    if differenced:
        signal = np.diff(signal, prepend=signal[0])
    signal = lfilter([1 - past], [1, -past], signal, zi=[past * signal[0]])[0]
    padded = np.pad(signal, 4 * dilation, "edge" if repeated else "constant")
    shifted = [padded[tap * dilation :][: len(values)] for tap in range(9)]
    return (taps @ shifted - threshold) * slope


def features(series, model):
    ferns, steps = model.ferns, model.header.steps
    places = np.linspace(0, len(series) - 1, steps)
    values = np.stack([np.interp(places, np.arange(len(series)), x) for x in series.T], axis=1)
    values, found = (values - ferns.centers) / ferns.units, []
    for bank in np.arange(len(ferns.dilations)).reshape(-1, 6):
        ramps = np.empty((6, 16, steps))
        for (at, lane), test in np.ndenumerate(np.repeat(bank[:, None], 16, axis=1)):
            mix, setting = ferns.mixes[test, :, lane], ferns.settings[test, :, lane].astype(float)
            dilation = ferns.dilations[test]
            ramps[at, lane] = response(values[:, ferns.inputs[test]], mix, setting, dilation)
        peaks, answers = ramps.max(axis=2), np.clip(ramps + 0.5, 0, 1)
        found += list(0.5 + 0.5 * peaks / (np.abs(peaks) + 16))
        for p, q, r in answers[np.array(FERNS)]:
            outcomes = [a * b * c for a in (p, 1 - p) for b in (q, 1 - q) for c in (r, 1 - r)]
            found += list(np.sqrt(np.mean(outcomes, axis=2)))
    return 1023 * np.concatenate(found)


def projected(features, model):
    weights, offsets, gains, split = model.projection
    scores, rest = np.split(gains * (weights.astype(float) @ features - offsets), [split])
    return np.r_[2.5 * scores / np.sqrt(1 + scores @ scores), rest / np.sqrt(1 + rest @ rest)]
