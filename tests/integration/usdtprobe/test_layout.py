"""Random structs and classes in a provider file must be laid out as the compiler lays them out."""
import platform
import random
import subprocess
from unittest.mock import ANY

import pytest

pytestmark = pytest.mark.host

STRUCTS = 150
PARTS_MAX = 100
PRELUDE = """\
enum plain { PLAIN = 1000 };
enum __attribute__((packed)) tiny { TINY = 200 };
enum wide { WIDE = 1LL << 40 };
typedef unsigned long long __attribute__((aligned(8))) aligned_u64;
typedef short triple_t[3];
"""
# Each has its width in bits on any machine, and whether it is signed.
INTEGERS = {"signed char": (8, True), "unsigned char": (8, False), "short": (16, True), "unsigned short": (16, False),
            "int": (32, True), "unsigned": (32, False), "long": (32, True), "long long": (64, True),
            "unsigned long long": (64, False), "_Bool": (1, False)}
# The program needs no C library, so the 32-bit one can be built anywhere.
EXIT = {"x86_64": 'mov $231, %eax; xor %edi, %edi; syscall', "i386": 'mov $252, %eax; xor %ebx, %ebx; int $0x80',
        "aarch64": "mov x8, 94; mov x0, 0; svc 0"}


class Generator:
    """Each method gives a declaration, an initializer, the value that JSON must have, and a count of parts."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0
        self.earlier = []

    def name(self):
        self.names += 1
        return f"m{self.names}"

    def integer(self, bits, is_signed):
        value = self.random.getrandbits(bits) - (1 << bits - 1) * is_signed
        return f"{value % 2**64}ull", value

    def attribute(self):
        return self.random.choices(["", " __attribute__((packed))", f" __attribute__((aligned({1 << self.random.randrange(5)})))"], [12, 1, 1])[0]

    def bit_field(self, name):
        kind, (bits, is_signed) = self.random.choice(list(INTEGERS.items()))
        width = self.random.randint(1, bits)
        return f"{kind} {name} : {width}", *self.integer(width, is_signed), 1

    def element(self):
        number = self.random.randrange(1, 100)
        kind, shape = self.random.choice(list(INTEGERS.items()))
        others = [("float {}", f"{number}.5", number + 0.5, 1), ("double {}", f"{number}.25", number + 0.25, 1),
                  ("long double {}", "1", None, 1), ("void *{}", f"(void *){number}", number, 1),
                  ("int (*{})(int)", f"(int (*)(int)){number}", number, 1), ("char {}[5]", f'"{number}"', str(number), 1),
                  ("enum plain {}", "PLAIN", 1000, 1), ("enum tiny {}", "TINY", 200, 1), ("enum wide {}", "WIDE", 1 << 40, 1),
                  ("aligned_u64 {}", str(number), number, 1), ("triple_t {}", f"{{1, 2, {number}}}", [1, 2, number], 4)]
        return self.random.choice([(kind + " {}", *self.integer(*shape), 1)] * 2 + [self.random.choice(others)] * 2 +
                                  self.random.sample(self.earlier, min(len(self.earlier), 1)))

    def member(self, name):
        if self.random.random() < 0.35:
            return self.bit_field(name)
        form, initializer, value, parts = self.element()
        if self.random.random() < 0.8:
            return form.format(name), initializer, value, parts
        count = self.random.randint(1, 3)
        return form.format(f"{name}[{count}]"), "{" + ", ".join([initializer] * count) + "}", None if value is None else [value] * count, parts * count + 1

    def body(self, is_union, depth):
        """A union is given a value in its first member, so the others may show any."""
        lines, initializers, values, parts = [], [], {}, 0
        for index in range(self.random.randint(1, 6)):
            if index and self.random.random() < 0.1:
                lines.append(f"{self.random.choice(['char', 'int', 'long long'])} : {self.random.choice([0, 0, 3, 8])};")
            if depth < 2 and self.random.random() < 0.1:
                keyword = self.random.choice(["struct", "union"])
                text, initializer, more, count = self.body(keyword == "union", depth + 1)
                text = f"{keyword} {text}"
            else:
                name = self.name()
                text, initializer, value, count = self.member(name)
                text, more = text + self.attribute(), {name: value}
            lines.append(text + ";")
            parts += count
            if is_union and index:
                more = dict.fromkeys(more, ANY)
            else:
                initializers.append(initializer)
            values |= more
        # A whole with no readable part would be null.
        name = self.name()
        lines.append(f"unsigned char {name};")
        initializers += [] if is_union else ["7"]
        values[name] = ANY if is_union else 7
        return "{ " + " ".join(lines) + " }" + self.attribute(), "{" + ", ".join(initializers) + "}", values, parts + 1

    def struct(self, index):
        while True:
            keyword = self.random.choices(["struct", "union"], [6, 1])[0]
            text, initializer, value, parts = self.body(keyword == "union", 0)
            if parts <= PARTS_MAX:
                break
        text = f"typedef {keyword} {text} t{index};\n"
        if self.random.random() < 0.2:
            text = f"#pragma pack(push, {1 << self.random.randrange(4)})\n{text}#pragma pack(pop)\n"
        if parts < 12:
            self.earlier.append((f"t{index} {{}}", initializer, value, parts + 1))
        return text, initializer, value


class ClassGenerator(Generator):
    """Each class has a function `fill`, which gives all of its members their values."""
    FUNCTIONS = ["", "", "", "{0}(int);", "explicit {0}(long);", "~{0}();", "virtual ~{0}();", "virtual int size{0}() const {{ return 0; }}",
                 "void virtual run{0}();", "{0} &operator=(const {0} &);", "{0} &operator=(int);", "static int count;", "friend struct {0}_maker;"]

    def __init__(self, seed):
        super().__init__(seed)
        self.classes = []

    def bases(self):
        """No class may be an ancestor twice."""
        chosen, ancestors = [], set()
        for base in self.random.sample(self.classes, min(len(self.classes), self.random.choice([0, 1, 1, 2, 3]))):
            if not base["ancestors"] & ancestors:
                chosen.append(base)
                ancestors |= base["ancestors"]
        return chosen, ancestors

    def data_member(self):
        name = self.name()
        if self.classes and self.random.random() < 0.3:
            inner = self.random.choice(self.classes)
            return f"{inner['name']} {name};", f"{name}.fill();", {name: inner["values"] or ANY}
        kind, shape = self.random.choice(list(INTEGERS.items())[:-1])
        text, initializer, value = (f"{kind} {name}", *self.integer(*shape))
        if self.random.random() < 0.2:
            width = self.random.randint(1, shape[0])
            text, initializer, value = (f"{kind} {name} : {width}", *self.integer(width, shape[1]))
        return text + ";", f"{name} = {initializer};", {name: value}

    def one_class(self, index):
        name, (bases, ancestors) = f"t{index}", self.bases()
        members = [self.data_member() for _ in range(self.random.choice([0, 1, 2, 2, 3]))]
        values = {key: value for part in [base["values"] for base in bases] + [member[2] for member in members] for key, value in part.items()}
        fill = "".join(f"(({base['name']} *)this)->fill();" for base in bases) + "".join(member[1] for member in members)
        text = (f"{self.random.choice(['struct', 'struct', 'class'])} {name} {':' * bool(bases)} "
                + ", ".join(f"public ::{base['name']}" if self.random.random() < 0.1 else f"public {base['name']}" for base in bases)
                + " { " + " ".join(self.random.choice(["", "", "", "public: ", "protected: "]) + member[0] for member in members)
                + f" public: {self.random.choice(self.FUNCTIONS).format(name)} void fill() {{ {fill} }} }};\n")
        if self.random.random() < 0.1:
            text = f"#pragma pack(push, {1 << self.random.randrange(4)})\n{text}#pragma pack(pop)\n"
        if len(repr(values)) < 150:
            self.classes.append({"name": name, "values": values, "ancestors": ancestors | {name}})
        return text, values


def expect_layouts(lab, machine, compiler, texts, values, variables, start):
    """The second element of an array lies where the size of the first says."""
    declarations = PRELUDE + "".join(texts)
    (lab.folder / "layout.d").write_text(declarations + "provider layout {\n" + "".join(
        f"probe s{index}(t{index} *p);\n" for index in range(STRUCTS)) + "};\n")
    (lab.folder / "layout.c").write_text("#include <sys/sdt.h>\n" + declarations + variables + start + "".join(
        f"STAP_PROBE1(layout, s{index}, &v{index}[0]);\n" for index in range(STRUCTS)) + f'__asm__("{EXIT[machine]}");\n}}\n')
    subprocess.run([*compiler, "-w", "-Wno-packed-bitfield-compat", "-ffreestanding", "-fno-pie", "-fno-stack-protector", "-nostdlib", "-static",
                    "-DSTAP_SDT_ARG_CONSTRAINT=r", f"-I/usr/include/{platform.machine()}-linux-gnu", "-o", "layout", "layout.c"], cwd=lab.folder, check=True)
    shown = lab.run("--sig", "layout.d", "--print", "p[1]", "layout:*", "--", "./layout").numbers
    for text, value, seen in zip(texts, values, shown, strict=True):
        assert seen == value, text


@pytest.mark.parametrize("machine, compiler", [
    pytest.param(platform.machine(), ["gcc"], id="native"),
    pytest.param("i386", ["gcc", "-m32"], id="i386", marks=pytest.mark.x86)])
def test_random_structs(lab, machine, compiler):
    texts, initializers, values = zip(*map(Generator(seed=13).struct, range(STRUCTS)))
    variables = "".join(f"t{index} v{index}[2] = {{ [1] = {initializer} }};\n" for index, initializer in enumerate(initializers))
    expect_layouts(lab, machine, compiler, texts, values, variables, "void _start(void) {\n")


@pytest.mark.parametrize("machine, compiler", [
    pytest.param(platform.machine(), ["gcc"], id="gcc"), pytest.param(platform.machine(), ["clang"], id="clang"),
    pytest.param("i386", ["gcc", "-m32"], id="i386", marks=pytest.mark.x86)])
def test_random_classes(lab, machine, compiler):
    texts, values = zip(*map(ClassGenerator(seed=13).one_class, range(STRUCTS)))
    variables = "".join(f"alignas(16) char v{index}[2 * sizeof(t{index})];\n" for index in range(STRUCTS))
    # sys/sdt.h wants this header, which is not installed for i386.
    (lab.folder / "cstddef").write_text("namespace std { typedef __SIZE_TYPE__ size_t; }\nusing std::size_t;\n")
    start = 'extern "C" void _start() {\n' + "".join(f"((t{index} *)v{index})[1].fill();\n" for index in range(STRUCTS))
    expect_layouts(lab, machine, [*compiler, "-xc++", "-I."], texts, [value or ANY for value in values], variables, start)
