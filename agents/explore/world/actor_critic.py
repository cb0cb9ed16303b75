"""A policy that is trained in imagination, by the gradient of its λ-return through the model."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from agents.core.actions import ActionCodec
from agents.core.saving import Stateful
from agents.explore.world.model import WorldModel
from agents.explore.world.network import Network, normalised_relu
from agents.explore.world.recipe import Recipe

_NOISE = 0.3  # on the actor's outputs, which mostly lie between −1 and 1
_DISCOUNT = 0.98  # for each repeated action
_LEARNING_RATE = 5e-3
_TRACE = 0.9  # λ
_STEP = 0.3  # the mean distance from an action to its improved target
_MOST_OUTPUT = 1.2  # of a target: beyond a bound, but within the noise's reach of it
_MINIBATCHES = 8
_AVERAGING = 0.1  # of the acting weights, and of the values' scale, after each batch of rollouts
# From transitions and their chances of termination to their rewards, and the usual reward.
Rewards = Callable[[Tensor, Tensor], tuple[Tensor, Tensor | float]]


class ActorCritic(Stateful):
    saved_fields = {
        "networks": "_networks",
        "optimiser": "_optimiser",
        "moments": "_stored_moments",
    }

    def __init__(self, size: int, codec: ActionCodec, recipe: Recipe, device: torch.device) -> None:
        self._recipe, self._groups = recipe, codec.groups
        self._actor = Network(size, 64, codec.size, torch.relu, recipe.sine)
        self._critic = Network(size, 96, 1, normalised_relu, recipe.sine)
        self._moments = torch.tensor(
            [0, 1], dtype=torch.float32, device=device
        )  # the values' mean and deviation
        self.policy = copy.deepcopy(self._actor).requires_grad_(False)  # the actor's average
        self._networks = nn.ModuleList([self._actor, self._critic, self.policy])
        self._networks.to(device, torch.float32)
        weights = [*self._actor.parameters(), *self._critic.parameters()]
        self._optimiser = torch.optim.Adam(weights, _LEARNING_RATE, fused=True)

    @torch.no_grad()
    def change_units(self, factor: Tensor, shift: Tensor) -> None:
        """Keep what was learned, where an old state is `factor` times a new one plus `shift`."""
        for network in (self._actor, self._critic, self.policy):
            network.biases[0] += shift @ network.weights[0]
            network.weights[0] *= factor[:, None]

    def _actions(self, outputs: Tensor) -> Tensor:
        """Noisy actions, as the model takes them: within the bounds, or one-hot."""
        noisy = outputs + _NOISE * torch.randn_like(outputs)
        if not self._groups:
            return noisy.clamp(-1, 1)
        groups = noisy.split(self._groups, 1)
        chosen = [functional.one_hot(one.argmax(1), one.shape[1]) for one in groups]
        return torch.cat(chosen, 1).to(outputs.dtype)

    def rollouts(self, model: WorldModel, starts: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """The states, of which there is one more; the actions; and the actor's outputs."""
        states, actions, outputs = [starts], [], []
        for _ in range(self._recipe.horizon):
            outputs.append(self._actor(states[-1]))
            actions.append(self._actions(outputs[-1]))
            states.append(model.step(states[-1], actions[-1]))
        return torch.stack(states), actions, torch.stack(outputs).detach()

    def improve(self, model: WorldModel, starts: Tensor, rewards_of: Rewards) -> None:
        with torch.set_grad_enabled(not self._groups):
            states, actions, outputs = self.rollouts(model, starts)
            steps = states[:-1], torch.stack(actions), states[1:]
            rewards, goes_on, values = self._evaluated(model, rewards_of, *steps)
            own = rewards + _DISCOUNT * (1 - _TRACE) * goes_on * values
            carried = _DISCOUNT * _TRACE * goes_on
            returns = [values[-1]]
            for part, share in zip(own.unbind()[::-1], carried.unbind()[::-1], strict=True):
                returns.append(torch.addcmul(part, share, returns[-1]))
        if self._groups:
            slopes = self._slopes_of_choices(model, rewards_of, *steps)
        else:
            fading = (_DISCOUNT * _TRACE) ** torch.arange(len(actions), device=starts.device)
            slopes = torch.stack(torch.autograd.grad(returns[-1].sum(), actions))
            slopes /= fading[:, None, None]
        with torch.no_grad():
            alive = torch.cat([torch.ones_like(goes_on[:1]), goes_on[:-1]]).cumprod(0)
            targets = outputs + slopes * _STEP / (slopes.norm(dim=2).mean() + 1e-12)
            targets = targets.clamp(-_MOST_OUTPUT, _MOST_OUTPUT)
            columns = states[:-1], targets, self._rescaled(torch.stack(returns[:0:-1])), alive
        self._fit(*(column.detach().flatten(0, 1) for column in columns))

    def _evaluated(
        self, model: WorldModel, rewards_of: Rewards, *steps: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """From states, actions and next states: rewards, chances to go on, and next values."""
        transitions, shape = torch.cat(steps, -1).flatten(0, -2), steps[0].shape[:-1]
        terminations = model.termination(transitions)
        rewards, usual = rewards_of(transitions, terminations)
        # Values leave out the usual reward, so a termination is worth what it forgoes of that.
        rewards = rewards - usual * (1 + terminations * _DISCOUNT / (1 - _DISCOUNT))
        mean, deviation = self._moments
        values = mean + deviation * self._critic(steps[-1].flatten(0, -2))
        return rewards.view(shape), 1 - terminations.view(shape), values.view(shape)

    @torch.no_grad()
    def _slopes_of_choices(
        self,
        model: WorldModel,
        rewards_of: Rewards,
        states: Tensor,
        actions: Tensor,
        next_states: Tensor,
    ) -> Tensor:
        """Compare each choice with a random one, as a gradient says little of a jump so large."""
        others = torch.stack([self._actions(torch.zeros_like(one)) for one in actions])
        reached = torch.stack(list(map(model.step, states, others)))
        pairs = map(torch.stack, ((states, states), (actions, others), (next_states, reached)))
        rewards, goes_on, values = self._evaluated(model, rewards_of, *pairs)
        chosen, other = rewards + _DISCOUNT * goes_on * values
        return (other - chosen)[..., None] * (others - actions)

    def _rescaled(self, returns: Tensor) -> Tensor:
        """As PopArt (van Hasselt et al., 2016): follow the returns' scale, and keep the values."""
        moments, weight, bias = (
            self._moments,
            self._critic.weights[-1],
            self._critic.biases[-1],
        )
        old_mean, old_deviation = moments.clone()
        mean, deviation = moments.lerp_(
            torch.stack([returns.mean(), returns.std() + 1e-6]), _AVERAGING
        )
        weight *= old_deviation / deviation
        bias.copy_((bias * old_deviation + old_mean - mean) / deviation)
        return (returns - mean) / deviation

    def _fit(self, states: Tensor, targets: Tensor, returns: Tensor, alive: Tensor) -> None:
        for rows in torch.randperm(len(states), device=states.device).chunk(_MINIBATCHES):
            batch = states[rows]
            errors = (self._actor(batch) - targets[rows]).square().sum(1)
            errors = errors + (self._critic(batch)[:, 0] - returns[rows]).square()
            self._optimiser.zero_grad()
            (errors * alive[rows]).mean().backward()
            self._optimiser.step()
        with torch.no_grad():
            for average, weight in zip(
                self.policy.parameters(), self._actor.parameters(), strict=True
            ):
                average.lerp_(weight, _AVERAGING)

    @property
    def _stored_moments(self) -> list[float]:
        return self._moments.tolist()

    @_stored_moments.setter
    def _stored_moments(self, moments: list[float]) -> None:
        self._moments = self._moments.new_tensor(moments)
