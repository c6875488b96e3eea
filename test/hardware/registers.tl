# Warpgroups move the registers that their block was launched with, so a hint of resident blocks gives way to them.
# RUN: %tlc %s -D most=136 -t sm_90 --emit cu | FileCheck %s --check-prefix=TWO
# RUN: %tlc %s -D most=232 -t sm_90 --emit cu | FileCheck %s --check-prefix=ONE
# RUN: %tlc %s -D most=256 -D least=256 -t sm_90 --emit cu 2>&1 | FileCheck %s --check-prefix=NEVER
# TWO: __launch_bounds__(384, 2)
# ONE: __launch_bounds__(384, 1)
import tilelang
import tilelang.language as T


@tilelang.jit
def moved(X: T.Tensor((384,), T.int32), most, least=48):
    with T.Kernel(1, threads=384):
        T.annotate_min_blocks_per_sm(2)
        with T.ws(0, 1):
            T.set_max_nreg(least, least > 168)
        with T.ws(2):
            # NEVER: :[[@LINE+1]]:13: warning: this may wait for ever: 3 warpgroups start with 168 registers each, and then hold 768 in all [registers]
            T.set_max_nreg(most, 1)
        X[T.get_thread_binding()] = 1
