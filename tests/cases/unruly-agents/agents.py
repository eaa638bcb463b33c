import os
import sys
import threading
import time

import numpy as np

import seedbed


class Options(seedbed.Settings):
    x: float = 0.1


class Base(seedbed.Agent):
    settings_class = Options

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        envs.reset()

    def iterate(self):
        for _ in range(50):
            self.envs.step(self.envs.action_space.sample())
        if self.envs.steps == 300:
            self.later()

    def later(self):
        pass

    def act(self, observations, infos, memory):
        return np.zeros(len(observations), int), None


class Exit0(Base):
    def later(self):
        sys.exit()  # as in `if solved: sys.exit()`


class Exit1(Base):
    def later(self):
        sys.exit("bad config")


class Hang(Base):
    def later(self):
        time.sleep(1e6)


class Thread(Base):
    not_state = ("t",)

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        import queue

        self.t = threading.Thread(target=queue.Queue().get)  # a logger or prefetcher, not a daemon
        self.t.start()


class Pool(Base):
    not_state = ("p",)

    def __init__(self, settings, envs):
        super().__init__(settings, envs)
        from concurrent.futures import ProcessPoolExecutor

        self.p = ProcessPoolExecutor(1)

    def iterate(self):
        self.p.submit(abs, 1).result()
        super().iterate()


class Chdir(Base):
    def later(self):
        os.makedirs("out", exist_ok=True)
        os.chdir("out")


class ExitIfLarge(Base):
    def later(self):
        if self.settings.x > 0.5:
            sys.exit()  # gives up on a bad setting
