from ._compare import compare as compare
from ._cut import cut as cut
from ._edit import merge as merge
from ._edit import split as split
from ._split_markers import split_markers as split_markers
from ._tec_u import tec_u as tec_u
