from .injector import DemandInjector as DemandInjector
from .options import Closure as Closure, InjectorOptions as InjectorOptions, SimulateOptions as SimulateOptions
from .runner import simulate as simulate
