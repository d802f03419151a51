"""Passes a game between Fleets and sets by the steps of docs/reference/moves.md, and deletes its set.

It makes one move at a time. Nothing here asks for a match to end: a Fleet is deleted only once `Adopted` is true.
"""

import asyncio
from contextlib import contextmanager
from itertools import count

from autoscaler.kube.resources import SETS
from autoscaler.sandbox.agones_stand_in import FLEETS
from tests.chaos.mixed.cluster import condition_of, in_use
from tests.chaos.waiting import within
from tests.support.cordons import cordon_of


class Stuck(Exception):
    """A move did not get on."""


class Decks:
    """Deals each choice from a shuffled deck that all games share, so that even a short run meets most of them.

    The first card that is listed, which is the most dangerous, is also the first to be dealt.
    """

    def __init__(self, random):
        self._random = random
        self._decks = {}

    def deal(self, question, *cards):
        if question not in self._decks:
            self._decks[question] = [*self._random.sample(cards[1:], len(cards) - 1), cards[0]]
        elif not self._decks[question]:
            self._decks[question] = self._random.sample(cards, len(cards))
        return self._decks[question].pop()


class Moves:
    """`on_move` is called as each move begins, so that faults can be aimed at it."""

    def __init__(self, game, decks, random, settings, counts, on_move):
        self._game = game
        self._deal = decks.deal
        self._random = random
        self._settings = settings
        self._counts = counts
        self._on_move = on_move
        self._fleet_numbers = count(2)

    async def start(self):
        if self._deal("starts as", FLEETS, FLEETS, FLEETS, SETS) == FLEETS:
            await self._apply_fleet(self._game.name)
        else:
            await self._create_set()

    async def play(self, finishing):
        """Makes moves until the event is set, and finishes the one that is under way."""
        while True:
            await self._pause(1, 5)
            if finishing.is_set():
                return
            if SETS not in self._game.targets:
                await self._adopt()
            elif self._deal("a set's fate", "hand back", "hand back", "delete") == "hand back":
                await self._hand_back()
            else:
                await self._delete_and_create_set()

    async def delete_set_for_good(self):
        with self._move("a set deleted for good"):
            await self._game.delete_autoscaler(SETS)
            await self._delete(SETS)

    @contextmanager
    def _move(self, words):
        self._game.move = words
        self._game.last_move = words
        self._game.note(f"begins: {words}")
        self._on_move()
        yield
        self._game.note(f"done: {words}")
        self._counts[words] += 1
        self._game.move = None

    async def _adopt(self):
        game = self._game
        way = self._deal("adoption", *["with a newer image"] * 2, "plain", "withdrawn", "repeated")
        with self._move(f"adoptions ({way})"):
            if way == "withdrawn":
                await self._create_set(adoptFrom={"fleet": game.name})
                await self._wait_for("Adopted", reason="WaitingForAutoscaler")
                await game.delete_autoscaler(SETS)
                await self._delete(SETS)
                return
            if way == "with a newer image":
                del game.targets[FLEETS]
                game.take_up(game.new_image())
            await self._create_set(adoptFrom={"fleet": game.name})
            await self._pause(0, 3)
            await game.delete_autoscaler(FLEETS)
            if way == "repeated":
                for source in (None, {"fleet": game.name}):
                    await self._pause(0, 2)
                    await self._edit_set(adoptFrom=source)
            await self._finish_adoption()

    async def _finish_adoption(self):
        await self._wait_for("Adopted", status="True")
        self._game.targets.pop(FLEETS, None)
        if self._deal("the emptied Fleet", "stays", "stays", "goes") == "goes":
            await self._delete(FLEETS)
            if self._random.random() < 0.5:
                await self._edit_set(adoptFrom=None)

    async def _hand_back(self):
        game = self._game
        if game.seen(FLEETS):
            way = self._deal("to the emptied Fleet", *["with a new image"] * 3, "plain", "turned back")
        else:
            way = self._deal("to no Fleet", "to a late Fleet", "to another late Fleet", "withdrawn")
        name = f"{game.title}-{next(self._fleet_numbers)}" if way == "to another late Fleet" else game.name
        with self._move(f"hand-backs ({way})"):
            writes = [self._edit_set(adoptFrom=None, handBackTo={"fleet": name})]
            if way == "with a new image":
                game.take_up(game.new_image())
                writes.append(self._apply_fleet(name))
            await asyncio.gather(*map(self._in_one_apply, writes))
            if not game.seen(FLEETS):
                await self._pause(4, 10)
            if way == "withdrawn":
                await self._edit_set(handBackTo=None)
                return
            game.selected = list(dict.fromkeys([game.name, name]))
            if way != "with a new image":
                await self._apply_fleet(name)
            if way == "turned back":
                await self._pause(0, 3)
                await self._edit_set(adoptFrom={"fleet": name}, handBackTo=None)
                await game.delete_autoscaler(FLEETS)
                await self._finish_adoption()
                return
            if not await within(self._settings.patience, self._has_handed_back):
                raise Stuck(f"HandedBack is {condition_of(game.seen(SETS), 'HandedBack')}")
            await game.delete_autoscaler(SETS)
            await self._delete(SETS)
            game.name = name
            game.selected = [name]

    def _has_handed_back(self):
        """A set keeps a closed server until its match ends, and the manual says that nobody need wait for that."""
        body = self._game.seen(SETS)
        condition = condition_of(body, "HandedBack")
        left = self._game.cluster.servers_of(body)
        has_only_closed_matches = left and all(cordon_of(server) and in_use([server]) for server in left)
        return condition.get("status") == "True" or (
            condition.get("reason") == "HandingBack" and has_only_closed_matches
        )

    async def _in_one_apply(self, write):
        """An apply writes its objects in quick succession, and in any order."""
        await asyncio.sleep(self._random.uniform(0, 0.1))
        await write

    async def _delete_and_create_set(self):
        game = self._game
        with self._move("sets deleted and made again"):
            if self._random.random() < 0.5:
                await game.delete_autoscaler(SETS)
            await self._delete(SETS)
            await self._pause(0, self._deal("a set's absence", 2, 14))
            await self._create_set(**({"adoptFrom": {"fleet": game.name}} if game.seen(FLEETS) else {}))
            await self._wait_for("AbleToCreate", status="True")

    async def _apply_fleet(self, name):
        await self._game.apply_fleet(name, overflow=self._deal("a Fleet's overflow", True, True, False))
        await self._game.add_autoscaler(FLEETS, of_agones=self._deal("Agones's autoscaler", True, False))

    async def _create_set(self, **spec):
        await self._game.create_set(overflow=self._random.random() < 0.5, **spec)
        await self._game.add_autoscaler(SETS)
        await self._wait("the set is not seen", lambda: self._game.seen(SETS))

    async def _edit_set(self, **spec):
        game = self._game
        game.note(f"the set gets {spec}")
        generation = (await game.patch(SETS, game.name, {"spec": spec}))["metadata"]["generation"]
        await self._wait("the edit is not seen", lambda: game.seen(SETS)["metadata"]["generation"] >= generation)

    async def _delete(self, resource):
        game = self._game
        cascade = self._deal(f"cascade of {resource}", "Background", "Foreground")
        game.targets.pop(resource, None)
        await game.delete(resource, game.name, cascade)
        self._counts[f"deletes in the {cascade.lower()}"] += 1
        await self._wait(f"the deleted {resource} is still there", lambda: not game.seen(resource))

    async def _wait_for(self, kind, **fields):
        def now():
            return condition_of(self._game.seen(SETS), kind)

        if not await within(self._settings.patience, lambda: fields.items() <= now().items()):
            raise Stuck(f"{kind} is {now().get('reason')}: {now().get('message')}")

    async def _wait(self, complaint, condition):
        if not await within(self._settings.patience, condition):
            raise Stuck(complaint)

    def _pause(self, least, most):
        return asyncio.sleep(self._settings.shortened(self._random.uniform(least, most)))
