"""Each item is still pending, was set aside whole, or was in a snapshot that a verified run acknowledged.

The real inbox code runs on real files, in the order that a drain calls it, and crashes at any file operation or save.
"""

import contextlib
import errno
import itertools
import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from donewhen.state.inbox import inbox_at
from donewhen.state.inbox.position import Position
from donewhen.system.files import under

NAMES = st.sampled_from(["a", "b", "sub/c", "sub/d"])
ENDINGS = st.sampled_from(["proved", "proved", "failed", "set aside"])


@pytest.fixture(autouse=True, scope="module")
def no_waiting_for_the_disk():
    """A crash here is an exception, which loses nothing that was written."""
    with mock.patch.object(os, "fsync", lambda descriptor: None):
        yield


class Crash(BaseException):
    pass


class World:
    def __init__(self, kind):
        self.folder = Path(tempfile.mkdtemp())
        self.path, self.archive, self.aside = (self.folder / name for name in ("in", "archive", "aside"))
        self.path.mkdir() if kind == "folder" else self.path.touch()
        self.saved = Position().at(self.path)
        self.inbox = inbox_at(self.saved, self.folder / "home", self.aside, lambda _: None)
        self.numbers, self.promised, self.verified = itertools.count(), set(), set()
        self.steps_left, self.crashed = None, False

    def item(self):
        return b"item %d\n" % next(self.numbers)

    def produce(self, name):
        """Also rewrites, if the name is pending: the producer then withdraws what stood there."""
        target, content = self.path / name, self.item()
        target.parent.mkdir(parents=True, exist_ok=True)
        self.promised -= {target.read_bytes()} if target.exists() else set()
        (self.folder / "new").write_bytes(content)
        os.replace(self.folder / "new", target)
        self.promised.add(content)

    def append(self):
        with self.path.open("ab") as file:
            file.write(content := self.item())
        self.promised.add(content)

    def rotate(self, in_place):
        """What no snapshot has taken is beyond the promise."""
        spool = self.saved.spool and (self.folder / "home/inbox" / self.saved.spool).read_bytes()
        self.promised -= set(self.path.read_bytes().splitlines(True)) - set((spool or b"").splitlines(True))
        self.path.write_bytes(b"") if in_place else self.path.unlink()
        self.append()

    @staticmethod
    def items_in(path):
        files = [path] if path.is_file() else [path / name for name in under(path)]
        return {line for file in files for line in file.read_bytes().splitlines(True)}

    def step(self):
        if self.steps_left is not None:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise Crash

    def save(self, position):
        self.step()
        self.saved = Position.read(json.loads(json.dumps(position.dump())))

    def release(self):
        if self.saved.snapshot:
            self.save(self.inbox.release(self.saved, self.saved.snapshot)[0])
            self.inbox.tidy(self.saved)

    @contextlib.contextmanager
    def crashing(self, after, far_archive, before_rename):
        def counted(name, real):
            def call(*args, **options):
                self.step()
                if name == "rename" and args[1].is_relative_to(self.path) and before_rename:
                    self.steps_left, left = None, self.steps_left
                    before_rename.pop()(args[0].relative_to(self.path))
                    self.steps_left = left
                if name == "rename" and far_archive and not args[1].is_relative_to(self.path):
                    raise OSError(errno.EXDEV, "another file system")
                return real(*args, **options)

            return call

        with contextlib.ExitStack() as stack, contextlib.suppress(Crash):
            for name in ("rename", "replace", "link", "unlink", "mkdir", "rmdir", "fsync"):
                stack.enter_context(mock.patch.object(os, name, counted(name, getattr(os, name))))
            stack.callback(setattr, self, "steps_left", None)
            self.steps_left, self.crashed = after, True
            yield
            self.crashed = False

    def drain(self, ending, batch=None, crash_after=None, far_archive=False, meanwhile=None, racing=False):
        race = []
        with self.crashing(crash_after, far_archive, race):
            self.release()
            position, snapshot = self.inbox.take(self.saved, 1 if ending == "set aside" else batch)
            self.save(position)
            self.inbox.tidy(self.saved)
            taken = self.items_in(snapshot.path)
            assert len(taken) == snapshot.count and self.inbox.is_intact(snapshot)
            self.steps_left, left = None, self.steps_left
            if meanwhile:
                meanwhile()
            self.steps_left = left
            race += [self.produce] * racing
            if snapshot.count and ending != "failed":
                self.verified |= taken if ending == "proved" else set()
                self.save(self.inbox.settle(self.saved, snapshot, self.archive if ending == "proved" else None))
            self.release()

    def check(self):
        """Judged on a copy of the world, by what the next drain would be given."""
        assert self.items_in(self.archive) <= self.verified
        shutil.copytree(self.folder / "home", self.folder / "home-copy") if (self.folder / "home").exists() else None
        path, aside = self.path, self.folder / "aside-copy"
        shutil.copytree(self.aside, aside) if self.aside.exists() else None
        if self.saved.kind == "folder":
            path = self.folder / "in-copy"
            shutil.copytree(self.path, path) if self.path.exists() else None
        position = replace(self.saved, source=str(path))
        if position.moving_to:
            shutil.copytree(self.archive, self.folder / "archive-copy") if self.archive.exists() else None
            position = replace(
                position,
                moving_to=position.moving_to.replace(str(self.aside), str(aside)).replace(
                    str(self.archive), f"{self.archive}-copy"
                ),
            )
        inbox = inbox_at(position, self.folder / "home-copy", aside, lambda _: None)
        position = inbox.release(position, position.snapshot)[0] if position.snapshot else position
        pending = self.items_in(inbox.take(position, None)[1].path)
        assert self.promised <= pending | self.items_in(aside) | self.verified
        for copy in self.folder.glob("*-copy"):
            shutil.rmtree(copy)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(self.kind)

    @rule(
        ending=ENDINGS,
        batch=st.none() | st.integers(1, 2),
        crash=st.none() | st.integers(0, 45),
        far=st.booleans(),
        data=st.data(),
    )
    def drain(self, ending, batch, crash, far, data):
        meanwhile, racing = data.draw(st.sampled_from(self.disturbances()))
        self.world.drain(ending, batch, crash, far, meanwhile, racing)

    @invariant()
    def nothing_is_lost(self):
        self.world.check()

    def teardown(self):
        self.world.drain("proved")
        assert self.world.inbox.pending(self.world.saved) == 0
        assert self.world.promised <= self.world.verified | self.world.items_in(self.world.aside)
        shutil.rmtree(self.world.folder)


class Folder(Machine):
    kind = "folder"

    def disturbances(self):
        return [
            (None, False),
            (None, True),
            (lambda: self.world.produce("a"), False),
            (lambda: shutil.rmtree(self.world.path, True), False),
        ]

    @precondition(lambda self: not self.world.saved.snapshot or self.world.path.exists())
    @rule(name=NAMES)
    def produce(self, name):
        self.world.produce(name)


class File(Machine):
    kind = "file"

    def disturbances(self):
        return [(None, False), (self.world.append, False), (lambda: self.world.rotate(True), False)]

    @rule()
    def append(self):
        self.world.append()

    @rule(in_place=st.booleans())
    def rotate(self, in_place):
        self.world.rotate(in_place)


TestFolder, TestFile = Folder.TestCase, File.TestCase
TestFolder.settings = TestFile.settings = settings(max_examples=60, stateful_step_count=15)


def test_a_crash_at_every_step_of_acknowledgment_moves_each_item_exactly_once():
    for far_archive in (False, True):
        for step in itertools.count():
            world = World("folder")
            for name in ("a", "sub/c"):
                world.produce(name)
            world.drain("proved", crash_after=step, far_archive=far_archive)
            crashed = world.crashed
            world.check()
            world.drain("proved", far_archive=far_archive)
            assert sorted((world.archive / name).read_bytes() for name in under(world.archive)) == sorted(
                world.promised
            )
            assert not list(under(world.path))
            shutil.rmtree(world.folder)
            if not crashed:
                break
        assert step > 15
