"What Culens uses of CUDA.jl, and an `@cuda` that only checks the size of the parameters."
module CUDA

export @cuda, CuArray, CuDeviceVector, cudaconvert
@nospecialize

struct KernelState
    exception_info::Ptr{Cvoid}
    random_seed::UInt32
end

mutable struct CuArray{T,N}
    dims::NTuple{N,Int}
end

struct CuDeviceArray{T,N,A}
    ptr::Core.LLVMPtr{T,A}
    maxsize::Int
    dims::NTuple{N,Int}
    len::Int
end
const CuDeviceVector = CuDeviceArray{T,1,A} where {T,A}

cudaconvert(x) = x
cudaconvert(x::NamedTuple) = map(cudaconvert, x)
cudaconvert(x::CuArray{T,N}) where {T,N} =
    CuDeviceArray{T,N,1}(reinterpret(Core.LLVMPtr{T,1}, 0), 0, x.dims, prod(x.dims))

const CAPABILITY = Ref(v"8.9")
const RUNTIME = Ref(v"12.2")
functional() = true
device() = 0
capability(device) = CAPABILITY[]
runtime_version() = RUNTIME[]

function complaint(entries, total, limit, target)
    amount = Base.format_bytes
    lines = ["  [$place] $name::$T uses $(amount(sizeof(T)))" for (place, name, T) in entries]
    """
    Kernel invocation uses too much parameter memory.
    $(amount(total)) exceeds the $(amount(limit)) limit imposed by $target.

    Relevant parameters:
    $(join(lines, '\n'))
    """
end

function launch(call::Vector{Any})
    f, types = call[1], Any[]
    for x in call
        push!(types, Core.Typeof(cudaconvert(x)))
    end
    names = Base.method_argnames(which(f, Tuple{types[2:end]...}))
    entries = [Any[i - 1, names[min(i, end)], T] for (i, T) in enumerate(types)
               if isconcretetype(T) && sizeof(T) > 0]
    total = sizeof(KernelState) + sum(entry -> sizeof(entry[3]), entries; init = 0)
    sm, limit = CAPABILITY[], CAPABILITY[] >= v"7" ? 32764 : 4096
    total > limit && error(complaint(entries, total, limit, "sm_$(sm.major)$(sm.minor) / PTX v8.2"))
    :launched
end

macro cuda(words...)
    :(launch(Any[$(esc.(words[end].args)...)]))
end

end
