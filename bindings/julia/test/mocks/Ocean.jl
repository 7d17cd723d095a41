"A package that the tests load, but never import into Main."
module Ocean

module Grids
struct Center end
@enum Side west east
struct Offset{T}
    by::T
    Offset() = error("a constructor ran")
end
struct Grid{FT,N,L}
    faces::NTuple{N,FT}
    halo::Int32
end
struct Twin
    a::Int8
end
advect(x) = x
end

struct Twin
    a::Int64
end

"Culens has one too."
struct Frame
    a::Int16
end

end
