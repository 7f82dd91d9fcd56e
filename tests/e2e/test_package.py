"""ops/demo and ops/package, which use the ordinary build in build/."""

import os
import re
import tarfile

from harness import SOURCE, Case


class Scripts(Case):
    def test_the_demo_runs_from_a_checkout(self):
        output = self.call(SOURCE / "ops/demo", "--stand-in", "--keep", "kept", env=dict(os.environ, LD_LIBRARY_PATH="")).stdout
        self.assertIn("Using the stand-in driver in a sandbox network", output)
        report = self.json("krerun", "audit", "kept/log", "--log-key", "kept/log.vkey")
        self.assertEqual([(run["level"], run["disputed"]) for run in report["runs"]], [("replicated", False), ("reproducible", True)])
        self.assertIn("already holds a log", self.call(SOURCE / "ops/demo", "--keep", "kept", code=2).stderr)

    def test_the_package_runs_elsewhere_on_glibc_alone(self):
        tarball = self.call(SOURCE / "ops/package", "dist", env=dict(os.environ)).stdout.splitlines()[-1]
        with tarfile.open(tarball) as archive:
            self.assertEqual([name for name in archive.getnames() if "libcuda" in name], [])
        self.call("mkdir", "moved here")
        self.call("tar", "-C", "moved here", "-xf", tarball)
        programs = list((self.folder / "moved here/krerun/bin").iterdir())
        self.assertEqual(len(programs), 3)
        for name, path in re.findall(r"(\S+) => (.*)", self.call("ldd", *programs).stdout):
            if not path.startswith(f"{self.folder}/moved here/"):
                self.assertRegex(name, r"^lib(c|m|dl|rt|pthread|resolv)\.so")
        # With the ordinary build's stand-in where a driver would be, its own programs pack and check.
        env = {"PATH": str(programs[0].parent), "LD_LIBRARY_PATH": str(SOURCE / "build/stand-in")}
        self.call("krerun", "pack", "moved here/krerun/kernels/vecadd_u32", "--case", "n=999", env=env)
        self.call("krerun-agent", "check", "vecadd_u32.bundle", env=env)
        suite = self.call("moved here/krerun/tests/gpu/run", code=3, env={"LD_LIBRARY_PATH": env["LD_LIBRARY_PATH"]})
        self.assertIn("need a real GPU", suite.stderr)
