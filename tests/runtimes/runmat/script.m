A = reshape(1:12, 3, 4);
B = A' * A;
total = 0;
for k = 1:3
    A(k, 2) = total;
    total = total + sum(A(k, :));
end
G = gpuArray(A);
H = gather(G);
cube = ones(2, 3, 2);
nothing = [];
label = "pc=1 ""quoted""";
mask = H > 5;
assert(total == 138);
