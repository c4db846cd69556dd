from .database import (
    Database as Database,
    Info as Info,
    Item as Item,
    ItemInfo as ItemInfo,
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
from .functions import (
    d_eros as d_eros,
    d_max as d_max,
    d_min as d_min,
    distance as distance,
    envelope as envelope,
    eros_similarity as eros_similarity,
    lb_keogh as lb_keogh,
    pairwise as pairwise,
    warping_path as warping_path,
)
from .io.collection import Collection as Collection
from .io.loading import Loaded as Loaded, load as load
from .io.reading import read as read
from .io.writing import write as write
from .learn.averaging import average as average
from .learn.bands import learn_bands as learn_bands
from .learn.calibration import Calibration as Calibration, calibrate as calibrate
from .learn.class_bands import ClassBands as ClassBands
from .learn.comparison import Comparison as Comparison, compare as compare
from .learn.evaluation import (
    PrecisionRecall as PrecisionRecall,
    precision_recall as precision_recall,
)
from .learn.feedback import Feedback as Feedback
from .learn.radius import learn_radius as learn_radius
from .learn.retrieval import learn_band as learn_band
from .learn.segmentation import Pieces as Pieces, segment as segment
from .measures.band import Band as Band
from .measures.base import Measure as Measure
from .measures.dtw import DTW as DTW, Euclidean as Euclidean
from .measures.eros import Eros as Eros
from .measures.log_euclidean import LogEuclidean as LogEuclidean
from .measures.serial import (
    measure_classes as measure_classes,
    measure_from_json as measure_from_json,
    measure_to_json as measure_to_json,
)
from .measures.spca import SPCA as SPCA
from .measures.wssvd import WSSVD as WSSVD
from .search.hits import Hit as Hit, Hits as Hits, Stats as Stats
from .search.matches import Match as Match, Matches as Matches
from .search.monitor import Monitor as Monitor
from .search.pairs import Pairs as Pairs

__version__: str
