from .database import (
    Database as Database,
    Info as Info,
    Item as Item,
    ItemInfo as ItemInfo,
    Lost as Lost,
    open as open,
)
from .errors import (
    BusyError as BusyError,
    ClosedError as ClosedError,
    CorruptionError as CorruptionError,
    Error as Error,
    InputError as InputError,
    InputTypeError as InputTypeError,
    NotADatabaseError as NotADatabaseError,
    ReadOnlyError as ReadOnlyError,
    StorageError as StorageError,
    UnknownIdError as UnknownIdError,
)
from .extras import MissingExtraError as MissingExtraError
from .io.collection import Collection as Collection
from .io.reading import Loaded as Loaded, load as load, read as read
from .io.writing import write as write
from .learn.bands.class_bands import ClassBands as ClassBands
from .learn.bands.per_class import learn_bands as learn_bands
from .learn.bands.radius import learn_radius as learn_radius
from .learn.bands.retrieval import learn_band as learn_band
from .learn.embedding.learner import learn_measure as learn_measure
from .learn.evaluation.calibration import Calibration as Calibration, calibrate as calibrate
from .learn.evaluation.comparison import Comparison as Comparison, compare as compare
from .learn.evaluation.precision import (
    PrecisionRecall as PrecisionRecall,
    precision_recall as precision_recall,
)
from .learn.explanation import Explanation as Explanation, explain as explain
from .learn.feedback.averaging import average as average
from .learn.feedback.loop import Feedback as Feedback
from .learn.tuning import Tuning as Tuning, tune as tune
from .measures.base import Measure as Measure
from .measures.covariance.log_euclidean import LogEuclidean as LogEuclidean
from .measures.covariance.spca import SPCA as SPCA
from .measures.covariance.wssvd import WSSVD as WSSVD
from .measures.custom import Custom as Custom
from .measures.dtw.band import Band as Band
from .measures.dtw.functions import (
    envelope as envelope,
    lb_keogh as lb_keogh,
    warping_path as warping_path,
)
from .measures.dtw.measure import DTW as DTW, Euclidean as Euclidean
from .measures.embedding.measure import Embedding as Embedding
from .measures.eros.functions import (
    d_eros as d_eros,
    d_max as d_max,
    d_min as d_min,
    eros_similarity as eros_similarity,
)
from .measures.eros.measure import Eros as Eros
from .measures.functions import distance as distance, pairwise as pairwise
from .measures.registry import (
    measure_classes as measure_classes,
    measure_from_json as measure_from_json,
    measure_to_json as measure_to_json,
)
from .mining.detector.detector import Detector as Detector
from .mining.detector.results import Detection as Detection, Interval as Interval
from .mining.profile.functions import discords as discords, motifs as motifs
from .mining.segmentation import Pieces as Pieces, segment as segment
from .search.hits import Hit as Hit, Hits as Hits, Stats as Stats
from .search.pairs import Pairs as Pairs
from .search.subsequences.matches import Match as Match, Matches as Matches
from .search.subsequences.monitor import Monitor as Monitor
from .warming import warm as warm

__version__: str
