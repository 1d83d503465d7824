"""The tables of a release, without its ledger and its folder."""

import numpy as np

import trajsim
from trajsim.privacy import noise, tables, totals
from trajsim.privacy.curator import Curator
from trajsim.privacy.flow_fitting import draw_routes, periods_of
from trajsim.privacy.survey import Rounds
from trajsim.privacy.synthesis import _demand, _travel_times


def totals_of(keeper, epsilon, days=None):
    survey = totals.Survey(keeper.measure, noise.rho_of(epsilon, 1e-6), days or tables.DATES)
    if not days:
        totals.measure_dates(survey)
    totals.measure_totals(survey := survey.of_class("passenger"))
    return survey


def surveyed(trips, epsilon, days=None):
    """Every table that the signal allows, by person and with zones. The first model is not fitted."""
    network = trips.network
    zones = trajsim.Zones.from_labels(network, np.arange(len(network)) % 5)
    rounds = Rounds(totals_of(Curator(trips, "person"), epsilon, days), network, zones)
    rounds.first()
    measured = rounds.measured
    periods, rng = periods_of(measured, 2000), np.random.default_rng(0)
    drawn = draw_routes(_demand(measured, network), trajsim.LogitRouteChoice(network), periods, rng)
    rounds.second(drawn, _travel_times(measured, network).seconds)
    return measured
