"""Writes trace.dat as other machines and versions do, from trace-cmd's two specifications."""

import struct
import subprocess
import zlib
from dataclasses import dataclass

from tracedat import MISSED_COUNT_STORED, MISSED_EVENTS, MODERN_STATES, SWITCH, formats

DONE, BUFFER, CLOCK, CPU_COUNT, STRINGS, HEADERS = 0, 3, 4, 8, 15, 16

PACKERS = {
    "zlib": zlib.compress,
    "zstd": lambda data: subprocess.check_output(["zstd", "-qc"], input=data),
}


@dataclass(frozen=True)
class Variant:
    version: int = 6
    order: str = "<"
    long_bytes: int = 8
    page_bytes: int = 4096
    packer: str = "none"

    def __str__(self):
        order = "big" if self.order == ">" else "little"
        return f"v{self.version}-{order}-{self.long_bytes * 8}bit-{self.page_bytes}-{self.packer}"

    def pack(self, layout, *values):
        long = "I" if self.long_bytes == 4 else "Q"
        return struct.pack(self.order + layout.replace("L", long), *values)

    def sized(self, width, data):
        return self.pack(width, len(data)) + data

    def entry(self, kind, delta_ns, body):
        bits = kind << 27 | delta_ns if self.order == ">" else kind | delta_ns << 5
        return self.pack("I", bits) + body

    def time_entry(self, kind, time_ns):
        return self.entry(kind, time_ns % 2**27, self.pack("I", time_ns >> 27))

    def switch(self, prev, state, following):
        record = self.pack("HBBi16sii", SWITCH, 0, 0, prev[1], prev[0].encode(), prev[1], 120)
        return record + self.pack("L16sii", state, following[0].encode(), following[1], 120)

    def page(self, *switches, lost=0):
        """Each switch is (time_ns, prev, state, following), under 134 ms after the one before."""
        data, last_ns = b"", switches[0][0]
        for time_ns, *parties in switches:
            record = self.switch(*parties)
            data += self.entry(len(record) // 4, time_ns - last_ns, record)
            last_ns = time_ns
        return self.page_of(switches[0][0], data, lost)

    def page_of(self, start_ns, entries, lost=0):
        commit = len(entries) | (MISSED_EVENTS | MISSED_COUNT_STORED if lost else 0)
        data = self.pack("QL", start_ns, commit) + entries + self.pack("L", lost)
        return data.ljust(self.page_bytes, b"\0")

    def write(self, path, buffers, clocks=None):
        """buffers maps an instance's name, "" for the top level, to a list of each CPU's pages."""
        nr_cpus = max(map(len, buffers.values()))
        buffers = {name: cpus + [b""] * (nr_cpus - len(cpus)) for name, cpus in buffers.items()}
        buffers = {"": [b""] * nr_cpus, **buffers}
        clocks = {**dict.fromkeys(buffers, "mono_raw"), **(clocks or {})}
        out = bytearray(b"\x17\x08\x44tracing%d\0" % self.version)
        out += self.pack("BBI", self.order == ">", self.long_bytes, self.page_bytes)
        (self._v6 if self.version == 6 else self._v7)(out, buffers, clocks, nr_cpus)
        path.write_bytes(out)
        return path

    def _metadata(self):
        """Page layout, ftrace's formats, other formats, symbols, printk formats and names."""
        start = 8 + self.long_bytes
        layout = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{self.long_bytes};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{start};\tsize:{self.page_bytes - start};\tsigned:1;\n"
        )
        headers = b"header_page\0" + self.sized("Q", layout.encode())
        headers += b"header_event\0" + self.pack("Q", 0)
        switch = self.sized("Q", formats(MODERN_STATES, self.long_bytes)[0])
        systems = self.pack("I", 1) + b"sched\0" + self.pack("I", 1) + switch
        return [headers, bytes(4), systems, bytes(4), bytes(4), bytes(8)]

    def _align(self, out):
        out += bytes(-len(out) % self.page_bytes)

    def _option(self, number, data):
        return self.pack("H", number) + self.sized("I", data)

    def _v6(self, out, buffers, clocks, nr_cpus):
        out += b"".join(self._metadata()) + self.pack("I", nr_cpus) + b"options  \0"
        out += self._option(CLOCK, b"")
        pointers = {}
        for name in filter(None, buffers):
            pointers[name] = len(out) + 6
            out += self._option(BUFFER, bytes(8) + name.encode() + b"\0")
        out += self.pack("H", DONE)
        for name, cpus in buffers.items():
            if name:
                struct.pack_into(self.order + "Q", out, pointers[name], len(out))
            out += b"flyrecord\0"
            table = len(out)
            out += bytes(16 * nr_cpus) + self.sized("Q", f"[{clocks[name]}]".encode())
            self._align(out)
            for cpu, pages in enumerate(cpus):
                struct.pack_into(self.order + "QQ", out, table + 16 * cpu, len(out), len(pages))
                out += pages

    def _packed(self, data):
        packed = PACKERS[self.packer](data)
        return self.pack("II", len(packed), len(data)) + packed

    def _section(self, number, data, may_pack=True):
        is_packed = may_pack and self.packer != "none"
        body = self._packed(data) if is_packed else data
        return self.pack("HHI", number, is_packed, 0) + self.sized("Q", body)

    def _v7_buffer(self, out, name, cpus, clock):
        start, extents = len(out), []
        out += self.pack("HHIQ", BUFFER, self.packer != "none", 0, 0)
        for cpu, pages in enumerate(cpus):
            if not pages:
                continue
            self._align(out)
            if self.packer != "none":
                starts = range(0, len(pages), self.page_bytes)
                chunks = [self._packed(pages[at : at + self.page_bytes]) for at in starts]
                pages = self.pack("I", len(chunks)) + b"".join(chunks)
            extents.append(self.pack("IQQ", cpu, len(out), len(pages)))
            out += pages
        struct.pack_into(self.order + "Q", out, start + 8, len(out) - start - 16)
        head = self.pack("Q", start) + f"{name}\0{clock}\0".encode()
        head += self.pack("II", self.page_bytes, len(extents))
        return self._option(BUFFER, head + b"".join(extents))

    def _v7(self, out, buffers, clocks, nr_cpus):
        out += f"{self.packer}\0\0".encode()
        pointer = len(out)
        out += bytes(8)
        options = self._option(CPU_COUNT, self.pack("I", nr_cpus))
        for number, data in enumerate(self._metadata(), HEADERS):
            options += self._option(number, self.pack("Q", len(out)))
            out += self._section(number, data)
        for name, cpus in buffers.items():
            options += self._v7_buffer(out, name, cpus, clocks[name])
        struct.pack_into(self.order + "Q", out, pointer, len(out))
        out += self._section(DONE, options + self._option(DONE, bytes(8)), may_pack=False)
        out += self._section(STRINGS, b"\0", may_pack=False)
