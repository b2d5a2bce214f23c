from .core.errors import InputError as InputError
from .exposure.summary import summarise as summarise
from .forecasting.backtest import Replays as Replays
from .forecasting.evaluation import evaluate_forecast as evaluate_forecast
from .forecasting.explanation import explain_forecast as explain_forecast
from .forecasting.features import FeatureName as FeatureName
from .forecasting.forecaster import Forecaster as Forecaster
from .mapping.evaluation import evaluate_map as evaluate_map
from .mapping.explanation import explain_map as explain_map
from .mapping.mapper import Mapper as Mapper
from .mapping.plots import draw_map as draw_map
from .mapping.writers.job import write_maps as write_maps
from .output.findings import Findings as Findings
from .papers.guanzhong.experiment import reproduce_guanzhong as reproduce_guanzhong
from .papers.mashhad.experiment import reproduce_mashhad as reproduce_mashhad
from .papers.tehran.experiment import reproduce_tehran as reproduce_tehran
from .study.study import Study as Study
from .web.pipeline import run as run
from .web.pipeline import write_report as write_report

__version__: str
