# What is taken from CUDA.jl, if the session has loaded it.

# From version 6 on, the compiler is in CUDACore, which can be loaded alone.
const CUDA_PACKAGES = (:CUDA, :CUDACore)

function from_cuda(name::Symbol)
    for m in Base.loaded_modules_array()
        found = nameof(m) in CUDA_PACKAGES ? constant(m, name) : Unbound()
        found isa Unbound || return found
    end
    nothing
end

call_cuda(name::Symbol, arguments...) = Base.invokelatest(from_cuda(name), arguments...)

launch_conversion(x) = isnothing(from_cuda(:cudaconvert)) ? x : call_cuda(:cudaconvert, x)

"The argument that CUDA.jl puts before every kernel's own, or `nothing`."
function kernel_state(known::KnownShapes)
    T = from_cuda(:KernelState)
    isnothing(T) ? nothing : Field{Shape}("(kernel state)", nothing, shape_of(T, known))
end

arch_name(capability::VersionNumber) = "sm_$(capability.major)$(capability.minor)"
arch_name(name) = string(name)
version_name(version::VersionNumber) = "$(version.major).$(version.minor)"
version_name(name) = string(name)

function current_target()
    needed = (:functional, :device, :capability, :runtime_version)
    all(name -> !isnothing(from_cuda(name)), needed) && call_cuda(:functional) || return Object()
    Object("arch" => arch_name(call_cuda(:capability, call_cuda(:device))),
           "toolkit" => version_name(call_cuda(:runtime_version)))
end

function target_of(arch, ptx)
    target = isnothing(arch) ? current_target() : Object("arch" => arch_name(arch))
    isnothing(ptx) || (target["ptx"] = version_name(ptx))
    target
end
