// Walks over a tensor's floats.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_ITENSORITR_HPP
#define STAFFA_SNPE_ITENSORITR_HPP

#include "staffa-zdl/prelude.hpp"

namespace zdl {
namespace DlSystem {

template <bool kIsConst = true>
class ITensorItr {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = float;
  using difference_type = std::ptrdiff_t;
  using pointer = typename std::conditional<kIsConst, const float*, float*>::type;
  using reference = typename std::conditional<kIsConst, const float&, float&>::type;

  explicit ITensorItr(pointer place = nullptr) : place_(place) {}
  template <bool kOther, typename = typename std::enable_if<kIsConst && !kOther>::type>
  ITensorItr(const ITensorItr<kOther>& other) : place_(other.dataPointer()) {}

  float* dataPointer() const { return const_cast<float*>(place_); }
  reference operator*() const { return *place_; }
  reference operator[](difference_type steps) const { return place_[steps]; }

  ITensorItr& operator+=(difference_type steps) { return *this = *this + steps; }
  ITensorItr& operator-=(difference_type steps) { return *this += -steps; }
  ITensorItr& operator++() { return *this += 1; }
  ITensorItr& operator--() { return *this -= 1; }
  ITensorItr operator++(int) { return ITensorItr(place_++); }
  ITensorItr operator--(int) { return ITensorItr(place_--); }
  ITensorItr operator+(difference_type steps) const { return ITensorItr(place_ + steps); }
  friend ITensorItr operator+(difference_type steps, const ITensorItr& from) { return from + steps; }
  ITensorItr operator-(difference_type steps) const { return ITensorItr(place_ - steps); }

  difference_type operator-(const ITensorItr<true>& other) const { return place_ - other.dataPointer(); }
  template <bool kOther>
  bool operator==(const ITensorItr<kOther>& other) const {
    return place_ == other.dataPointer();
  }
  template <bool kOther>
  bool operator!=(const ITensorItr<kOther>& other) const {
    return place_ != other.dataPointer();
  }
  bool operator<(const ITensorItr& other) const { return place_ < other.place_; }
  bool operator>(const ITensorItr& other) const { return place_ > other.place_; }
  bool operator<=(const ITensorItr& other) const { return place_ <= other.place_; }
  bool operator>=(const ITensorItr& other) const { return place_ >= other.place_; }

 private:
  pointer place_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
