"""The trainer for a policy and a solver, and what it cannot be given."""

from glim_rs.behaviors import GradientStep, Network, Rational
from glim_rs.behaviors.named import behavior_fields
from glim_rs.errors import GlimError, warn
from glim_rs.foreign.cutoffs import at_approval_rate
from glim_rs.model import Model
from glim_rs.training.linear import AttentionTrainer, GraphTrainer, LinearTrainer
from glim_rs.training.mlp import MLPTrainer
from glim_rs.training.pretrained import PretrainedTrainer
from glim_rs.training.risk import calibrated
from glim_rs.training.rows import TrainingSet
from glim_rs.training.settings import Settings
from glim_rs.training.trainer import Fit, Trainer


def trainer_for(kind: str, solver: str) -> type[Trainer]:
    """For the llm solver, the trainer of the rule that people respond to."""
    if kind != "linear" and solver != "gradient":
        raise GlimError(f"The {solver} solver trains linear policies only, not {kind}.")
    if kind == "trees":
        # It needs SciPy and scikit-learn, which the others start without.
        from glim_rs.training.trees.trainer import TreeTrainer

        return TreeTrainer
    if kind == "scorecard":
        from glim_rs.training.trees.scorecard import ScorecardTrainer

        return ScorecardTrainer
    others: dict[str, type[Trainer]] = {"mlp": MLPTrainer, "gnn": GraphTrainer}
    others |= {"attention": AttentionTrainer, "pretrained": PretrainedTrainer}
    return others.get(solver if kind == "linear" else kind, LinearTrainer)


def check_trainable(settings: Settings, in_memory: bool = True) -> None:
    """Refuse, before any work, what cannot be trained."""
    kind, behavior = settings.kind, settings.behavior
    name, trainer = behavior_fields(behavior)["name"], trainer_for(kind, "gradient")
    if trainer.needs_graph != isinstance(behavior, Network):
        raise GlimError(
            f"The {kind} policy does not go with the {name} behavior: the gnn policy and "
            "the network behavior go only with each other."
        )
    if not trainer.has_slopes and isinstance(behavior, GradientStep):
        raise GlimError(f"Trees have no slope for the {name} behavior. Choose another behavior.")
    trainers = [trainer_for(kind, solver) for solver in settings.solvers]
    for each in trainers:
        each.check(settings)
    need_memory = {
        f"The {kind} policy": not all(trainer.streams for trainer in trainers),
        "The llm solver": "llm" in settings.solvers,
        f"The {name} behavior": not isinstance(behavior, Rational),
    }
    for what in [] if in_memory else filter(need_memory.get, need_memory):
        raise GlimError(
            f"{what} needs the table in memory. Under a memory cap or on a cluster, a linear "
            "policy or a scorecard is trained for rational people; train on a sample instead."
        )


def fit_model(training: TrainingSet, label: str | None) -> Model:
    """The model for the game, by the first of the settings' solvers."""
    settings, solver = training.settings, training.settings.solvers[0]
    fit = trainer_for(settings.kind, solver)(training).strategic
    if fit.converged is False:
        warn(f"The {solver} solver did not converge in {settings.max_iter} steps. Raise max_iter.")
    model = model_of(training, fit, label)
    return model if solver == "llm" else calibrated(training, model, fit.unseen)


def model_of(training: TrainingSet, fit: Fit, label: str | None) -> Model:
    behavior, policy = training.settings.behavior, fit.policy
    if (rate := training.settings.approval_rate) is not None:
        policy = at_approval_rate(Model(policy), training.source, rate, behavior).policy
    return Model(
        policy,
        training.classes,
        training.game,
        behavior,
        trained_for=behavior_fields(behavior),
        label=label,
        iterations=fit.iterations,
        converged=fit.converged,
        is_shifted=training.is_shifted,
    )
